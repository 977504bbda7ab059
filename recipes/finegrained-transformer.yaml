# The same heads on a fine-tuned transformer, with thresholds chosen on validation.
backbones:
  en: FacebookAI/roberta-base
tasks:
  finegrained:
    seeds: [1, 2, 3]
    labels: sexism-23
    hierarchy: null
    l_cor: {weight: 0.05, threshold: 0.05}
    balance: 0.5
    tune_thresholds: true
trained_layers: 4
validation_share: 0.15
save_dtype: float16
training:
  num_train_epochs: 3
  learning_rate: 2.0e-4
  per_device_train_batch_size: 32
  per_device_eval_batch_size: 128
  weight_decay: 0.01
  metric_for_best_model: macro_f1
