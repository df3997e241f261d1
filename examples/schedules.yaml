# ebb schedule apply -f examples/schedules.yaml --dry-run
timeZone: Europe/Berlin

schedules:
  # With no nodes left, the pool's workloads stop and stay Pending until morning: that needs consent.
  - name: dev-night
    cron: "0 19 * * mon-fri"
    command: scale dev --to 0 --mode deallocate --allow no-room --allow downtime --allow budget --yes

  - name: dev-morning
    cron: "0 7 * * mon-fri"
    command: scale dev --to 3 --yes

  - name: tidy
    cron: "*/10 * * * *"
    command: reconcile --yes
