FROM node:24-slim AS build
WORKDIR /build
COPY package.json npm-shrinkwrap.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# Manifests mount private CAs under /etc/ssl/certs, which Node reads only when asked to.
ENV NODE_ENV=production NODE_USE_SYSTEM_CA=1
COPY --from=build /build/node_modules /opt/bellows/node_modules
COPY --from=build /build/dist /opt/bellows/dist
COPY package.json /opt/bellows/package.json
COPY deploy/image/cluster-autoscaler /cluster-autoscaler
# Cluster Autoscaler's directory and user, so that its manifests and the owners of mounted files carry over.
WORKDIR /
USER 65532:65532
EXPOSE 8085
ENTRYPOINT ["/cluster-autoscaler"]
