# Try it on the demo's cluster:
#   kops demo --out practice.json
#   kops --sim practice.json window check retire-broker.yaml
version: 1
name: Retire broker 4
duration: 4h
steps:
  - run: check --wait 10m
  - name: Stop the billing consumers
    exec: ./stop-billing.sh
  - run: reset-offsets --group billing --all-topics --shift-by -1000 --wait-inactive 5m
  - name: Drain and remove
    run: decommission --broker 4 --throttle 100MB/s --stop-cmd ../hooks/systemd-ssh
