ARG BASE
FROM ${BASE}
COPY . /app
# The image is also the pods' sandbox.
ENTRYPOINT ["sleep", "infinity"]
