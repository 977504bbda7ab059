# The ready model, before its export. `make ready` supplies the backbone and the files.
tasks:
  sexist:
    labels: ["no", "yes"]
  category:
    under: {task: sexist, label: "yes", otherwise: none}
    labels: [threats, derogation, animosity, prejudiced discussion]
members:
  minilm:
    backbone: trimmed-minilm
    languages: [en, es]
soft_labels: true
holdout: common
augmentation:
  copies: 0.2
  max_words: 4
vote:
  method: mean
  calibrate: true
  tune_thresholds: true
  threshold: 0.4 # EDOS scores the same from 0.35 to 0.5, and other posts' sexism scores lower
trained_layers: 12 # all but the embeddings, which keep Spanish words beside their English ones
max_length: 128
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 1
  learning_rate: 1.3e-4
  warmup_steps: 0.06
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
