# One unit, two owners and a researcher. docs/compose.md walks through it.
x-party: &party
  build: .
  image: pprl-suite
  pull_policy: never  # the image is built here, and one of that name in a registry is somebody else's
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PPRL_FOLDER: own
    PPRL_PASSPHRASE: ${PPRL_PASSPHRASE:-}

services:
  unit:
    <<: *party
    entrypoint: [pprl-unit]
    command: [serve, --listen, "0.0.0.0:7443"]
    healthcheck:
      test: [CMD, pprl-unit, health]
      interval: 30s
      timeout: 20s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 40s  # the unit gives open calls 25 s to finish, and Compose would kill it after 10
    environment:
      PPRL_FOLDER: own
      PPRL_PASSPHRASE: ${PPRL_PASSPHRASE:-}
      PPRL_SCHEDULER: ${PPRL_SCHEDULER:-}
      PPRL_SCHEDULER_TLS: ${PPRL_SCHEDULER:+cluster}
    networks: [default, inside]
    volumes: ["unit:/home/pprl/own", "cluster:/home/pprl/cluster", "exchange:/home/pprl/exchange"]

  north:
    <<: *party
    profiles: [parties]
    entrypoint: [pprl-owner]
    command: [status]
    volumes: ["north:/home/pprl/own", "exchange:/home/pprl/exchange"]

  south:
    <<: *party
    profiles: [parties]
    entrypoint: [pprl-owner]
    command: [status]
    volumes: ["south:/home/pprl/own", "exchange:/home/pprl/exchange"]

  researcher:
    <<: *party
    profiles: [parties]
    entrypoint: [pprl-researcher]
    command: [status]
    volumes: ["researcher:/home/pprl/own", "exchange:/home/pprl/exchange"]

  # For `init --database postgresql://unit@database/unit`. Only the unit shares its network, so it needs no password.
  database:
    image: postgres:17
    profiles: [postgres]
    environment:
      POSTGRES_USER: unit
      POSTGRES_HOST_AUTH_METHOD: trust
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, unit]
      interval: 2s
    networks: [inside]
    volumes: ["database:/var/lib/postgresql/data"]

  # For PPRL_SCHEDULER=tls://scheduler:8786. Workers hold encoded records, so they too are on the unit's network only.
  cluster-keys:
    <<: *party
    profiles: [dask]
    entrypoint: [sh, -ec]
    command:
      - |
        cd cluster
        test -f ca.pem && exit
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=cluster \
          -keyout key.pem -out cert.pem
        cp cert.pem ca.pem
    network_mode: none
    volumes: ["cluster:/home/pprl/cluster"]

  scheduler: &dask
    <<: *party
    profiles: [dask]
    environment:
      DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
      DASK_DISTRIBUTED__COMM__TLS__CA_FILE: cluster/ca.pem
      DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: cluster/cert.pem
      DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: cluster/key.pem
      DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: cluster/cert.pem
      DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: cluster/key.pem
    depends_on:
      cluster-keys: {condition: service_completed_successfully}
    volumes: ["cluster:/home/pprl/cluster:ro"]
    entrypoint: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    command: [--protocol, tls, --port, "8786"]
    networks: [inside]

  worker:
    <<: *dask
    entrypoint: [dask, worker, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    command: ["tls://scheduler:8786"]
    deploy: {replicas: 2}

networks:
  inside: {internal: true}

volumes:
  cluster:
  database:
  unit:
  north:
  south:
  researcher:
  exchange:  # stands for e-mail: it holds cards, the schema and invitations, and nothing private
