# From the repository's root: docker build -f deploy/Dockerfile -t flyball:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0
RUN go build -trimpath -ldflags=-s -o /out/ ./cmd/... && scripts/notices.sh >THIRD_PARTY_NOTICES && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
COPY --from=build /src/LICENSE /src/THIRD_PARTY_NOTICES /usr/share/doc/flyball/
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build --chown=65532:65532 /empty /var/lib/flyball
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /var/lib/flyball
EXPOSE 9770 9771
CMD ["controller", "demo", "--web.listen-address=:9770"]
