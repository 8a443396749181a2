global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: coppice
    # Add a superuser's basic_auth to count the operators of roles that may read only views.
    static_configs:
      # The service in docker-compose.yml. Outside it, use the address given to --http.
      - targets: ["coppice:9432"]
