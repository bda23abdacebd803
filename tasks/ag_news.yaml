# AG News topics (Zhang, Zhao and LeCun, 2015). docs/datasets.md says where to get the data.
data:
  labeled: data/ag_news/train.jsonl
  test: data/ag_news/test.jsonl
labels: [World, Sports, Business, Sci/Tech]
question: What is this news article about?
verbalizer:
  Sci/Tech: [Tech]
# The six patterns of Schick and Schütze (2021). Each costs one pass over the pool, so two run
# by default: those that did best on training rows. `paper` runs all.
patterns:
  news: "{mask} News: {title} {text}"
  category: "[ Category: {mask} ] {title} {text}"
  colon: {template: "{mask}: {title} {text}", optional: true}
  dash: {template: "{mask} - {title} {text}", optional: true}
  between: {template: "{title} ({mask}) {text}", optional: true}
  after: {template: "{title} {text} ({mask})", optional: true}
