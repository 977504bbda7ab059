# The ready model's tasks with large encoders, for a card of 16 GB or more. It is unmeasured.
# `make ready RECIPE=ready-large` gives it the ready model's posts, most of which come three times.
tasks:
  sexist:
    labels: ["no", "yes"]
  category:
    under: {task: sexist, label: "yes", otherwise: none}
    labels: [threats, derogation, animosity, prejudiced discussion]
members:
  roberta: {backbone: FacebookAI/roberta-large, languages: [en]}
  xlm-roberta: {backbone: FacebookAI/xlm-roberta-large, languages: [en, es]}
soft_labels: true
holdout: common
augmentation:
  copies: 0.2
  max_words: 4
vote:
  method: mean
  calibrate: true
  tune_thresholds: true
  threshold_metric: macro_f1
trained_layers: 24 # all but the embeddings, whose training would take XLM-R 3 GB more
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 1
  learning_rate: 1.5e-5
  warmup_steps: 0.06
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
