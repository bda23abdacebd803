# The method of Schick and Schütze (2021), at a size for a CPU: cloze members alone, with the MLM
# loss, merged by wmean, growing fivefold, and taught by a quarter of the other members.
patterns: all
calibrate: false
split:
  unlabeled: 1000
ipet:
  generations: 2
  teacher_share: 0.25
  selection: drawn
  cap_quotas: false
distill:
  gold: false
embedding:
  model: none
  words: 0
instruction:
  model: none
choose:
  patterns: all
  words: 0
train:
  layers: 2
  mlm_ratio: 0.0625
merge:
  reduction: wmean
  debias: false
  fallback: false
