# Lets bubblewrap run inside the container, which `access: read`, `write` and `full` need:
#   docker compose -f docker-compose.yml -f docker-compose.sandbox.yml up --build
# It removes three of Docker's own defences. The container stays non-root, with no capabilities.
services:
  gateway:
    security_opt:
      # Docker's seccomp profile refuses new user namespaces.
      - seccomp=unconfined
      # Its AppArmor profile refuses mounts.
      - apparmor=unconfined
      # The kernel refuses a fresh /proc while Docker masks parts of the container's.
      - systempaths=unconfined
