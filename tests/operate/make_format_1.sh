#!/bin/sh
# Made format_1.tar.gz, with the `cobuy` of commit 98f0af9 on PATH. It works in /srv/shop, which OUT remembers.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/format_1.tar.gz
mkdir /srv/shop && cd /srv/shop
awk 'BEGIN {
  print "user_id,item_id,timestamp,order_id,title"
  for (u = 0; u < 24; u++) for (n = 0; n < 4; n++) {
    i = u % 2 * 6 + (int(u / 2) + n) % 6
    printf "%s,i%d,2024-03-0%d 10:00,o%d,Logged %d\n", u == 23 ? "zebra-7731" : "u" u, i, n + 1, 2 * u + int(n / 2), i
  }
  print "zebra-7731,i1,soon,o99,"
}' > log.csv
awk 'BEGIN { print "item_id,title,brand,in_stock"; for (i = 0; i < 11; i++) print "i" i ",Thing " i ",b" i % 2 "," (i != 3) }' > items.csv
cobuy run --events log.csv --items items.csv --out out --run-id mon --set recommend.k=3
cobuy analyze --out out
cobuy run --out out --run-id tue --set recommend.k=2 --set model.name=item
cobuy forget zebra-7731 --out out
: > out/_state/lock
tar --owner=0 --group=0 --numeric-owner -czf "$archive" out log.csv
cd / && rm -r /srv/shop
