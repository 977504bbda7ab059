columns:
  text: Opinion
where:
  split:
  - train
tasks:
  abusive:
    labels:
    - 'no'
    - 'yes'
  kind:
    under:
      task: abusive
      label: 'yes'
      otherwise: none
    labels:
    - insult
    - threat
  detail:
    refines: kind
    labels:
      insult:
      - slur
      - mockery
      threat:
      - violent
      - sexual
  targets:
    under:
      task: abusive
      label: 'yes'
    multi_label: true
    labels:
    - a person
    - a group
members:
  words:
    backbone: tf-idf
    languages:
    - en
    - es
  encoder:
    backbone: backbones/bert
    languages:
    - en
    - es
    layers: 1
holdout: common
vote:
  method: weighted
  calibrate: true
  tune_thresholds: true
training:
  num_train_epochs: 6
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
