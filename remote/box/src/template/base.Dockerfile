FROM node:24-bookworm-slim

RUN npm install --global --ignore-scripts @earendil-works/pi-coding-agent
