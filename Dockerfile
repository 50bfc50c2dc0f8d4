FROM node:24-bookworm AS build
ARG TARGETARCH=amd64
ARG HELM_VERSION=4.2.0
ARG HELMFILE_VERSION=1.5.2
WORKDIR /tools
RUN helm="helm-v${HELM_VERSION}-linux-${TARGETARCH}.tar.gz" \
 && helmfile="helmfile_${HELMFILE_VERSION}_linux_${TARGETARCH}.tar.gz" \
 && releases="https://github.com/helmfile/helmfile/releases/download/v${HELMFILE_VERSION}" \
 && curl -fsSL --remote-name-all "https://get.helm.sh/${helm}" "https://get.helm.sh/${helm}.sha256sum" \
      "${releases}/${helmfile}" "${releases}/helmfile_${HELMFILE_VERSION}_checksums.txt" \
 && sha256sum --check --ignore-missing "${helm}.sha256sum" "helmfile_${HELMFILE_VERSION}_checksums.txt" \
 && tar -xzf "${helm}" --strip-components=1 "linux-${TARGETARCH}/helm" \
 && tar -xzf "${helmfile}" helmfile
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
# tini reaps what git and helmfile leave behind.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /tools/helm /tools/helmfile /usr/local/bin/
WORKDIR /app
COPY --from=build /app/package.json /app/values-changes.yaml ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/charts charts
COPY --from=build /app/helmfile.d helmfile.d
RUN chmod +x dist/cli.js && ln -s /app/dist/cli.js /usr/local/bin/specshift
USER 1000
ENTRYPOINT ["tini", "--", "specshift"]
