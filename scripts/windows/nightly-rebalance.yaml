# Run each night by kops-rebalance.timer. A night that does not finish is carried on by the next.
version: 1
name: Nightly rebalance
duration: 3h
steps:
  - run: check --wait 10m
  - run: reassign generate --max-bytes 500GB --out nightly-plan.json
  - run: reassign execute --plan nightly-plan.json --throttle 80MB/s
  - run: reassign verify --plan nightly-plan.json
