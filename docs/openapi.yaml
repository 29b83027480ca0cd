openapi: 3.0.3
info:
  title: Everflame agent
  version: 0.1.0
  description: >-
    The HTTP interface of `everflame agent`. The token is needed when the agent has a `--token-file`.
    Any route may also answer 403 (a foreign Host or Origin), 405, 408, 413, 429 or 431.
  license: {name: Apache-2.0}
servers:
  - url: http://127.0.0.1:7979
security:
  - bearer: []
  - basic: []
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password of any user.}
  parameters:
    selector:
      name: selector
      in: query
      description: The samples to keep, by their labels.
      schema: {type: string, maxLength: 4096}
      example: '{process="redis-server",thread=~"io.*"}'
    format:
      name: format
      in: query
      schema: {type: string, enum: [pprof, folded, html, speedscope], default: pprof}
  responses:
    Error:
      description: What is wrong, and how to fix it.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
    Text:
      description: A line or more for people to read.
      content:
        text/plain:
          schema: {type: string}
    Profile:
      description: A profile in the format that was asked for.
      content:
        '*/*':
          schema: {type: string, format: binary}
paths:
  /:
    get:
      summary: The profiles that can be pulled
      security: []
      responses:
        '200': {$ref: '#/components/responses/Text'}
  /healthz:
    get:
      summary: Whether sampling goes on
      security: []
      responses:
        '200': {$ref: '#/components/responses/Text'}
        '503': {$ref: '#/components/responses/Text'}
  /readyz:
    get:
      summary: Whether the agent can answer
      security: []
      responses:
        '200': {$ref: '#/components/responses/Text'}
        '503': {$ref: '#/components/responses/Text'}
  /metrics:
    get:
      summary: Metrics in Prometheus's text format
      security: []
      responses:
        '200': {$ref: '#/components/responses/Text'}
  /debug/pprof/:
    get:
      summary: The profiles that can be pulled
      responses:
        '200': {$ref: '#/components/responses/Text'}
  /debug/pprof/{kind}:
    get:
      summary: A profile of the next seconds
      parameters:
        - name: kind
          in: path
          required: true
          schema: {type: string, enum: [profile, offcpu, wall, allocs]}
        - name: seconds
          in: query
          schema: {type: number, default: 10, minimum: 0, exclusiveMinimum: true, maximum: 600}
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/format'
      responses:
        '200': {$ref: '#/components/responses/Profile'}
        default: {$ref: '#/components/responses/Text'}
