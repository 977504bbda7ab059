# Abburi et al.'s best method for 23 labels: S-det and Topic-p with L-cor.
backbones:
  en: sentence-transformers/all-MiniLM-L6-v2
adaptation:
  training:
    num_train_epochs: 1
    learning_rate: 5.0e-5
    per_device_train_batch_size: 64
tasks:
  finegrained:
    seeds: [1, 2, 3]
    labels: sexism-23
    hierarchy:
      lstm_size: 300
      attention_size: 600
      dropout: 0.25
      max_words: 35
    topic_p: {weight: 0.3, topics: 10, loss: mse}
    s_det: {weight: 0.1}
    l_cor: {weight: 0.05, threshold: 0.05}
validation_share: 0.15
training:
  num_train_epochs: 10
  learning_rate: 1.0e-3
  lr_scheduler_type: constant
  per_device_train_batch_size: 64
  per_device_eval_batch_size: 128
  metric_for_best_model: macro_f1
