backbones:
  en: backbones/bert
tasks:
  finegrained:
    seeds:
    - 1
    - 2
    labels:
    - Pay gap
    - Threats
    - Mansplaining
    - Gaslighting
    hierarchy:
      lstm_size: 6
      attention_size: 8
      dropout: 0.1
    topic_p:
      topics: 3
      epochs: 2
    cl_pred: true
    s_det:
      keywords:
      - they
    l_cor: true
    l_unc: true
training:
  num_train_epochs: 6
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
  metric_for_best_model: macro_f1
