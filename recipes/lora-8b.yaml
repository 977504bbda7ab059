# Adapters on an 8B language model, for a card of 40 GB or more with bf16. It is unmeasured.
members:
  qwen:
    backbone: Qwen/Qwen3-8B-Base
    languages: [en, es]
    lora: {rank: 16}
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.1
vote:
  method: mean
  tune_thresholds: true
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 1.0e-4
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 2
  weight_decay: 0.01
  metric_for_best_model: null
