openapi: 3.0.3
info:
  title: Everflame agent
  version: 0.2.0
  description: >-
    The HTTP interface of `everflame agent`. The token is needed when the agent has a `--token-file`.
    Without one, only root, the agent's own user and the user who started it with sudo are answered.
    Others get 401. Any route may also answer 400 (a repeated parameter), 403 (a foreign Host or Origin),
    405, 408, 413, 414, 415, 429 or 431.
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
    scraper:
      name: scraper
      in: query
      required: true
      description: Each name gets every sample once.
      schema: {type: string, pattern: '^[!-~]{1,64}$'}
    site:
      name: site
      in: query
      description: Keeps the stacks that the report blames on the function of this name.
      schema: {type: string}
    calleesOf:
      name: callees_of
      in: query
      description: Keeps the stacks that have the function of this name, without its callers.
      schema: {type: string}
    callersOf:
      name: callers_of
      in: query
      description: Keeps the stacks that have the function of this name, without its callees.
      schema: {type: string}
    selector:
      name: selector
      in: query
      description: The samples to keep, by their labels.
      schema: {type: string, maxLength: 4096}
      example: '{process="redis-server",thread=~"io.*"}'
    format:
      name: format
      in: query
      description: '`web` is the JSON that the web UI reads. It may change with any release. Only a capture has `trace`.'
      schema: {type: string, enum: [pprof, folded, html, speedscope, trace, web], default: pprof}
    reportFormat:
      name: format
      in: query
      schema: {type: string, enum: [json, text], default: json}
    from:
      name: from
      in: query
      description: RFC 3339, Unix seconds, or the like of `now-5m`. Five minutes before `to` by default, and at most 366 days.
      schema: {type: string}
    to:
      name: to
      in: query
      schema: {type: string, default: now}
    offsetFrom:
      name: from
      in: query
      description: Where the part begins, as an offset from the capture's start, such as `3050ms`.
      schema: {type: string}
    offsetTo:
      name: to
      in: query
      description: Where the part ends, in the same way.
      schema: {type: string}
    labels:
      name: labels
      in: query
      description: The labels to keep, with commas between them, or `none`. All by default.
      schema: {type: string}
    local:
      name: local
      in: query
      description: Ask no peers.
      schema: {type: boolean, default: false}
  schemas:
    CaptureStatus:
      type: object
      required: [id, status]
      properties:
        id: {type: string}
        status: {type: string, enum: [running, done, failed]}
        selector: {type: string}
        duration: {type: string, example: 30s}
        frequency: {type: integer}
        max_depth: {type: integer}
        events: {type: array, items: {type: string}}
        started: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        error: {type: string}
        warning: {type: string}
        missing_peers: {type: array, items: {type: string}}
        missing_reasons: {type: object, description: By peer., additionalProperties: {type: string}}
        part_of: {type: string, description: The node on which the whole capture was started.}
  responses:
    Past:
      description: The range really covered, the peers that did not reply, and the route's own list.
      content:
        application/json:
          schema:
            type: object
            required: [from, to, recorded_seconds, agents, missing_peers]
            properties:
              from: {type: string, format: date-time, nullable: true}
              to: {type: string, format: date-time, nullable: true}
              recorded_seconds: {type: number, description: The part of the range that was recorded.}
              agents: {type: integer, description: How many agents replied.}
              missing_peers: {type: array, items: {type: string}}
    Report:
      description: The report, whose members report.md describes.
      content:
        application/json:
          schema:
            type: object
            required: [start_unix_seconds, duration_seconds, findings, processes, hotspots, trust]
        text/plain:
          schema: {type: string}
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
      summary: The web UI
      security: []
      responses:
        '200': {description: One page that holds no data., content: {text/html: {schema: {type: string}}}}
        '304': {description: The page still has the ETag in `If-None-Match`.}
  /healthz:
    get:
      summary: Whether sampling goes on
      security: []
      responses:
        '200': {$ref: '#/components/responses/Text'}
        '503': {$ref: '#/components/responses/Text'}
  /livez:
    get:
      summary: Whether the agent makes progress, also while it starts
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
      description: The hottest functions are there only for a client that may read profiles.
      security: [{}, {bearer: []}, {basic: []}]
      responses:
        '200': {$ref: '#/components/responses/Text'}
  /api/v1/profile:
    get:
      summary: The sum of past windows
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
        - $ref: '#/components/parameters/labels'
        - $ref: '#/components/parameters/format'
        - name: type
          in: query
          schema: {type: string, enum: [cpu, offcpu, wall, alloc, alloc_space, samples], default: cpu}
        - name: by
          in: query
          description: Labels that become root frames, with commas between them.
          schema: {type: string}
        - $ref: '#/components/parameters/site'
        - $ref: '#/components/parameters/calleesOf'
        - $ref: '#/components/parameters/callersOf'
      responses:
        '200': {$ref: '#/components/responses/Profile'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/report:
    get:
      summary: Where the time of past windows went, and what looks wrong
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
        - $ref: '#/components/parameters/reportFormat'
      responses:
        '200': {$ref: '#/components/responses/Report'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/diff:
    get:
      summary: What changed between two ranges or selections. `from`, `to` and `selector` choose the later one
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
        - {name: before_from, in: query, description: By default both ranges are equally long., schema: {type: string}}
        - {name: before_to, in: query, description: 'By default `from`, or now if `before_from` is given.', schema: {type: string}}
        - {name: before_selector, in: query, description: By default `selector`., schema: {type: string}}
        - {name: type, in: query, schema: {type: string, enum: [cpu, offcpu, wall, alloc, alloc_space, samples], default: cpu}}
        - {name: by, in: query, description: Labels that become root frames., schema: {type: string}}
        - {name: per_second, in: query, schema: {type: boolean, default: false}}
        - {name: format, in: query, schema: {type: string, enum: [json, text, html, web], default: json}}
      responses:
        '200':
          description: The JSON of `everflame diff --json`, its text or its page. `web` is that JSON as `diff`, with the pair of profiles as `profile`.
        default: {$ref: '#/components/responses/Error'}
  /api/v1/timeline:
    get:
      summary: Totals by step and label set, as `types`, `recorded` and `series`
      description: >-
        `stalls` lists up to 100 rare, long waits that the selector matches, longest first. Each has
        `start_unix_seconds`, `seconds`, `thread`, `process`, `service_name`, `pid`, `state`,
        `function` and `selector`. `pid` is null if it is unknown.
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
        - $ref: '#/components/parameters/labels'
        - name: step
          in: query
          description: A duration. A hundredth of the range by default, and at most 11,000 steps.
          schema: {type: string}
        - name: per_second
          in: query
          description: Give each value per second of its own agent's recorded time.
          schema: {type: boolean, default: false}
      responses:
        '200': {$ref: '#/components/responses/Past'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/targets:
    get:
      summary: Time by process and state, as `targets`
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
      responses:
        '200': {$ref: '#/components/responses/Past'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/threads:
    get:
      summary: Time by thread and state, as `threads`
      description: >-
        A thread that waited in `accept` also has `accept_seconds`, which is part of the state
        `network`.
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/local'
      responses:
        '200': {$ref: '#/components/responses/Past'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/scrape/targets:
    get:
      summary: A target for each series of this agent and its peers, as Prometheus's HTTP service discovery
      parameters:
        - $ref: '#/components/parameters/scraper'
        - $ref: '#/components/parameters/local'
      responses:
        '200':
          description: The series that have had samples since the scraper first asked, or in the last ten minutes.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    targets: {type: array, items: {type: string}}
                    labels: {type: object, additionalProperties: {type: string}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/scrape:
    get:
      summary: What one series has gained since this scraper last fetched it
      parameters:
        - $ref: '#/components/parameters/scraper'
        - name: series
          in: query
          required: true
          description: The target's label `__param_series`.
          schema: {type: string}
        - name: seconds
          in: query
          description: Has no effect. Scrapers add it for CPU profiles.
          schema: {type: number}
      responses:
        '200':
          description: A gzipped pprof file of one sample type.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: '#/components/responses/Error'}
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
  /querier.v1.QuerierService/{method}:
    post:
      summary: A unary Connect call of Grafana's Pyroscope data source or of Profiles Drilldown
      parameters:
        - name: method
          in: path
          required: true
          schema:
            type: string
            enum: [ProfileTypes, GetProfileStats, LabelNames, LabelValues, Series, SelectSeries,
                   SelectMergeStacktraces, SelectMergeProfile, Diff]
      requestBody:
        content: &connect-message
          application/proto:
            schema: {type: string, format: binary}
          application/json:
            schema: {type: object}
      responses:
        '200':
          description: The reply, encoded as the request was.
          headers:
            X-Everflame-Missing-Peers:
              description: The peers that did not reply, with commas between them.
              schema: {type: string}
          content: *connect-message
        default: &connect-error
          description: A Connect error.
          content:
            application/json:
              schema:
                type: object
                required: [code, message]
                properties:
                  code: {type: string}
                  message: {type: string}
  /settings.v1.SettingsService/Get:
    post:
      summary: The settings of Profiles Drilldown, which are always empty
      requestBody:
        content: *connect-message
      responses:
        '200':
          description: An empty message.
          content: *connect-message
        default: *connect-error
  /pyroscope/render:
    get:
      summary: A flame graph in Pyroscope's JSON
      parameters:
        - name: query
          in: query
          required: true
          schema: &typed-selector {type: string, description: A profile type's id and then a selector in braces.}
        - {name: from, in: query, schema: &unix-ms {type: integer, description: Unix milliseconds.}}
        - {name: until, in: query, schema: *unix-ms}
        - {name: max-nodes, in: query, schema: {type: integer}}
        - {name: format, in: query, schema: {type: string, enum: [json]}}
      responses: &flame-graph-responses
        '200':
          description: The names and levels under `flamebearer`, and the unit under `metadata`.
          content:
            application/json:
              schema: {type: object}
        default: *connect-error
  /pyroscope/render-diff:
    get:
      summary: Two flame graphs in one, in Pyroscope's JSON
      parameters:
        - {name: leftQuery, in: query, required: true, schema: *typed-selector}
        - {name: leftFrom, in: query, schema: *unix-ms}
        - {name: leftUntil, in: query, schema: *unix-ms}
        - {name: rightQuery, in: query, required: true, schema: *typed-selector}
        - {name: rightFrom, in: query, schema: *unix-ms}
        - {name: rightUntil, in: query, schema: *unix-ms}
        - {name: max-nodes, in: query, schema: {type: integer}}
      responses: *flame-graph-responses
  /api/v1/captures:
    get:
      summary: The captures that run or are kept, oldest first
      responses:
        '200':
          description: Their statuses.
          content:
            application/json:
              schema:
                type: object
                properties:
                  captures: {type: array, items: {$ref: '#/components/schemas/CaptureStatus'}}
                  parts:
                    description: Of captures that other agents started. Absent if there are none.
                    type: array
                    items: {$ref: '#/components/schemas/CaptureStatus'}
    post:
      summary: Start a high-resolution recording
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                selector: {type: string, maxLength: 4096}
                duration: {oneOf: [{type: string}, {type: number}], default: 10s}
                frequency: {type: integer, minimum: 1, maximum: 4000, default: 99}
                max_depth: {type: integer, minimum: 1, maximum: 8192, default: 1024}
                events:
                  type: array
                  items: {type: string, enum: [cpu, offcpu, wall, alloc]}
                  default: [cpu, offcpu]
                local_only: {type: boolean, default: false}
      responses:
        '202':
          description: Sampling has begun.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/CaptureStatus'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/captures/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      summary: A capture's status
      responses:
        '200':
          description: Its status.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/CaptureStatus'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Stop a capture and forget it
      parameters:
        - {name: part_of, in: query, description: A part is deleted only if this names its node., schema: {type: string}}
      responses:
        '204': {description: It is gone.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/captures/{id}/profile:
    get:
      summary: A finished capture's profile
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: type, in: query, schema: {type: string, enum: [cpu, offcpu, wall, alloc]}}
        - {name: by, in: query, description: Labels that become root frames., schema: {type: string}}
        - $ref: '#/components/parameters/site'
        - $ref: '#/components/parameters/calleesOf'
        - $ref: '#/components/parameters/callersOf'
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/offsetFrom'
        - $ref: '#/components/parameters/offsetTo'
        - $ref: '#/components/parameters/format'
      responses:
        '200': {$ref: '#/components/responses/Profile'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/captures/{id}/report:
    get:
      summary: The report on a finished capture
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/selector'
        - $ref: '#/components/parameters/offsetFrom'
        - $ref: '#/components/parameters/offsetTo'
        - $ref: '#/components/parameters/reportFormat'
      responses:
        '200': {$ref: '#/components/responses/Report'}
        default: {$ref: '#/components/responses/Error'}
