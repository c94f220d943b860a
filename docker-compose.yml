# One unit, two owners and a researcher. docs/compose.md walks through it.
x-party: &party
  build: .
  image: pprl-suite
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

volumes:
  unit:
  north:
  south:
  researcher:
  exchange:  # stands for e-mail: it holds cards, the schema and invitations, and nothing private
