FROM node:24-slim AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build

FROM node:24-slim
# Manifests mount private CAs under /etc/ssl/certs, which Node reads only when asked to.
ENV NODE_ENV=production NODE_USE_SYSTEM_CA=1
COPY --from=build /build/dist /opt/bellows/dist
COPY package.json /opt/bellows/package.json
COPY deploy/image/cluster-autoscaler /cluster-autoscaler
# Cluster Autoscaler's directory, user and home, so that its manifests and its mounted files carry over.
ENV HOME=/home/nonroot
WORKDIR /
USER 65532:65532
EXPOSE 8085
ENTRYPOINT ["/cluster-autoscaler"]
