# Davies et al. as published: TRAC-2020 BERT and BETO, 10 epochs. Wants a GPU.
backbones:
  en: socialmediaie/TRAC2020_ENG_B_bert-base-uncased
  es: dccuchile/bert-base-spanish-wwm-cased
tasks:
  task1:
    seeds: [1, 2, 3]
  task2:
    seeds: [1]
validation_share: 0.2
training:
  num_train_epochs: 10
  metric_for_best_model: accuracy
  # The paper names Adam and no other setting. These are the usual ones for BERT.
  learning_rate: 2.0e-5
  per_device_train_batch_size: 32
  warmup_steps: 0.1
  weight_decay: 0.0
