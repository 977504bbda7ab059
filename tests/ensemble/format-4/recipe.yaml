members:
  words: {backbone: tf-idf, languages: [en, es]}
  encoder: {backbone: backbone, languages: [en, es]}
edition: 2024
tasks: {task1: {}, task2: {}, task3: {}}
soft_labels: true
trained_layers: 2
holdout: common
vote: {method: mean, tune_thresholds: true}
training: {num_train_epochs: 5, learning_rate: 0.01, metric_for_best_model: null}
