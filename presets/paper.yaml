# The recipe of Schick and Schütze (2021). It needs a GPU. params.yaml explains each key.
model: FacebookAI/roberta-large
max_length: 256
precision: auto
repetitions: 3
patterns: all
calibrate: false
split:
  unlabeled: 20000
  test: all
  monitor: all
embedding:
  model: none
  words: 0
choose:
  patterns: all
  words: 0
pretrain:  # Not part of the recipe.
  enabled: false
  masking: token
  layers: all
  steps: 1000
  epochs: 0
  batch_size: 16
  learning_rate: 1.0e-5
  warmup: 0.0
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: true
train:
  alpha: 0.9999
  decoding: max_first
  masking: token
  mlm_ratio: 3
  layers: all
  # With MLM the original takes 1,000 steps of 4 micro-batches, each 1 labelled + 3 unlabelled.
  # Without it (alpha: 1), it takes 250 steps of 16.
  steps: 1000
  epochs: 0
  batch_size: 4
  learning_rate: 1.0e-5
  warmup: 0.0
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: true
ipet:
  generations: auto
  growth: 5
  teacher_share: 0.25
  selection: drawn
  start: 10
  cap_quotas: false
merge:
  reduction: wmean
  debias: false
  scale: false
  fallback: false
distill:
  model: same
  repetitions: 1
  temperature: 2.0
  gold: false
  depth: all
  layers: all
  steps: 5000
  epochs: 0
  batch_size: 16
  learning_rate: 1.0e-5
  warmup: 0.0
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: true
zero_shot:
  enabled: true
supervised:
  enabled: true
  layers: all
  steps: 250
  epochs: 0
  batch_size: 16
  learning_rate: 1.0e-5
  warmup: 0.0
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: true
