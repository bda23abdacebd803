# One small encoder and the common words teach each other, with no patterns and no baselines.
# params.yaml explains each key.
model: FacebookAI/roberta-base
max_length: 128
precision: auto
repetitions: 1
patterns: none
calibrate: true
split:
  unlabeled: 2000
  test: 1000
  monitor: 200
embedding:
  model: small
  words: 500
choose:
  patterns: 1
  words: 10
pretrain:
  enabled: false
  masking: token
  layers: 2
  steps: 100
  epochs: 0
  batch_size: 16
  learning_rate: 5.0e-5
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
train:
  alpha: 0.99
  decoding: parallel
  masking: token
  mlm_ratio: 0.016
  layers: 1
  steps: 20
  epochs: 1
  batch_size: 16
  learning_rate: 1.0e-4
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
ipet:
  generations: 3
  growth: 5
  teacher_share: all
  selection: surest
  start: 100
  cap_quotas: true
merge:
  reduction: evidence
  debias: true
  scale: true
  fallback: true
distill:
  model: auto
  repetitions: 1
  temperature: 2.0
  gold: true
  depth: all
  layers: auto
  steps: 150
  epochs: 1
  batch_size: 16
  learning_rate: 1.0e-4
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
zero_shot:
  enabled: false
supervised:
  enabled: false
  layers: 4
  steps: 40
  epochs: 3
  batch_size: 16
  learning_rate: 1.0e-4
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
