
# Add what your projects need. The next box is built anew when this file changes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bash ca-certificates curl fd-find git procps python3 ripgrep \
    && rm -rf /var/lib/apt/lists/*
