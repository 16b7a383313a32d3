version: 1
name: Retire broker 4
cluster_id: prod
start: 2027-01-09 22:00 +01:00
duration: 4h
steps:
  - run: check --wait 10m
  - name: Stop the billing consumers
    exec: ./stop-billing.sh "for good"
    timeout: 5m
  - run: kops decommission --broker 4 --stop-cmd 'stop it'
