adaptation:
  training:
    learning_rate: 0.001
    num_train_epochs: 2
backbones:
  en: tiny
tasks:
  finegrained:
    cl_pred: true
    hierarchy:
      attention_size: 16
      dropout: 0.1
      lstm_size: 16
    l_cor: true
    l_unc: true
    labels:
    - Pay gap
    - Threats
    - Mansplaining
    - Gaslighting
    s_det:
      keywords:
      - they
    seeds:
    - 1
    - 2
    topic_p:
      epochs: 2
      topics: 3
training:
  learning_rate: 0.01
  metric_for_best_model: macro_f1
  num_train_epochs: 6
  per_device_train_batch_size: 16
