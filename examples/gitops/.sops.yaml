creation_rules:
  - path_regex: \.secrets\.yaml$
    age: age10cf4ru2c07exgv8gm5qenssczw9xeg074rrjfg7ux2ytdnfaz53slp9khc
