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

services:
  unit:
    <<: *party
    entrypoint: [pprl-unit]
    command: [serve, --listen, "0.0.0.0:7443"]
    stop_grace_period: 40s  # the unit gives open calls 25 s to finish, and Compose would kill it after 10
    environment:
      PPRL_FOLDER: own
      PPRL_SCHEDULER: ${PPRL_SCHEDULER:-}
    networks: [default, inside]
    volumes: ["unit:/home/pprl/own", "exchange:/home/pprl/exchange"]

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

  # For PPRL_SCHEDULER=tcp://scheduler:8786. Workers hold filters, so they too are on the unit's network only.
  scheduler:
    <<: *party
    profiles: [dask]
    entrypoint: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    command: [--port, "8786"]
    networks: [inside]

  worker:
    <<: *party
    profiles: [dask]
    entrypoint: [dask, worker, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    command: ["tcp://scheduler:8786"]
    deploy: {replicas: 2}
    networks: [inside]

networks:
  inside: {internal: true}

volumes:
  database:
  unit:
  north:
  south:
  researcher:
  exchange:  # stands for e-mail: it holds cards, the schema and invitations, and nothing private
