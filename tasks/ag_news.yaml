# AG News topics (Zhang, Zhao and LeCun, 2015). The data is not included: put train.jsonl and
# test.jsonl into data/ag_news/, with the columns title, text and label.
data:
  labeled: data/ag_news/train.jsonl
  test: data/ag_news/test.jsonl
labels: [World, Sports, Business, Sci/Tech]
verbalizer:
  Sci/Tech: [Tech]
# The six patterns of Schick and Schütze (2021). Each costs one pass over the pool, so three are
# on: those with the best untrained accuracy on 300 training rows. Use all six with `paper`.
patterns:
  news: "{mask} News: {title} {text}"
  category: "[ Category: {mask} ] {title} {text}"
  colon: "{mask}: {title} {text}"
  # dash: "{mask} - {title} {text}"
  # between: "{title} ({mask}) {text}"
  # after: "{title} {text} ({mask})"
