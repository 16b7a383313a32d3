version: 1
default: prod-view
contexts:
  prod:
    bootstrap_server: [kafka-1.example.com:9093, kafka-2.example.com:9093]
    command_config: /etc/kafka/prod.properties
    cluster_id: prod
    throttle: 80MB/s
    hooks:
      stop: ./stop
      start: ./start
      restart: ./restart
      install: ./install
      protocol: ./protocol
      boot_id: ./boot-id
      gate: ./gate
      notify: ./notify
  prod-view:
    bootstrap_server: kafka-1.example.com:9093
    read_only: true
