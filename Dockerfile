# The default image has the embedded ClickHouse; --target slim leaves it out.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/out

FROM node:22-bookworm-slim AS engine
COPY --from=build /out/bin/clickrunner /usr/local/bin/
RUN install -D -m 644 "$(clickrunner node --print-library)" /out/lib/clickrunner/libchdb.so

FROM debian:bookworm-slim AS slim
RUN useradd --system --user-group --uid 990 --home-dir /var/lib/clickrunner clickrunner \
 && install -d -m 700 -o clickrunner -g clickrunner /var/lib/clickrunner
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out /usr/local
COPY LICENSE /usr/local/share/doc/clickrunner/
USER 990:990
# Listening beyond loopback needs TLS, or else CLICKRUNNER_ALLOW_PLAINTEXT=true.
ENV CLICKRUNNER_LISTEN=0.0.0.0:5490 CLICKRUNNER_DATA_DIR=/var/lib/clickrunner
VOLUME /var/lib/clickrunner
EXPOSE 5490
ENTRYPOINT ["clickrunner"]
CMD ["serve"]

FROM slim AS full
COPY --from=engine /out /usr/local
COPY packaging/NOTICE.libchdb /usr/local/share/doc/clickrunner/
