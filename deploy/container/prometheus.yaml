global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [../monitoring/alerts.yaml]
scrape_configs:
  - job_name: tailrace
    static_configs: [{targets: ["tailrace:9464"]}]
