# WiC (Pilehvar and Camacho-Collados, 2019), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/wic/train.jsonl
  unlabeled: data/wic/unlabeled.jsonl
  test: data/wic/val.jsonl
labels: [true, false]
verbalizer: {true: Yes, false: No}
patterns:
  similar: '"{sentence1}" / "{sentence2}" Similar sense of "{word}"? {mask}.'
  same: "{sentence1} {sentence2} Does {word} have the same meaning in both sentences? {mask}"
