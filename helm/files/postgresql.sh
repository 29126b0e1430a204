# The data folder gets its name only once it is whole, so a first start that is cut short is done again.
if [ ! -e "$PGDATA" ]; then
  rm -rf "$PGDATA.new"
  initdb --pgdata="$PGDATA.new" --username="$PGUSER" --auth-local=trust --auth-host=scram-sha-256 \
    --encoding=UTF8 --locale=C.UTF-8 --data-checksums
  echo "CREATE DATABASE $PGUSER" | postgres --single -D "$PGDATA.new" postgres
  echo "host all all all scram-sha-256" >>"$PGDATA.new/pg_hba.conf"
  mv "$PGDATA.new" "$PGDATA"
fi
chmod 700 "$PGDATA"  # kubelet may have opened it to the group
# At every start, so that the volume is of use also with a changed Secret, or with a new one in another cluster.
printenv PASSWORD | sed "s/'/''/g; s/.*/ALTER ROLE $PGUSER PASSWORD '&'/" | postgres --single postgres >/dev/null
exec postgres -h '*' -k "$PGHOST" -N "$MAX_CONNECTIONS"
