#!/bin/sh
# Starts the release's own Postgres, after it has created the database on an empty volume.
set -eu

data=/data/postgres
secret=/etc/headroom/postgres

if [ ! -d "$data" ]; then
	# The folder gets its name only once it is whole, so that an interrupted start can be repeated.
	rm -rf "$data.new"
	initdb --pgdata "$data.new" --username headroom --pwfile "$secret/password" --auth scram-sha-256 --encoding UTF8 --no-locale
	echo 'hostssl all headroom all scram-sha-256' >"$data.new/pg_hba.conf"
	echo 'local all headroom trust' >>"$data.new/pg_hba.conf"
	mv "$data.new" "$data"
fi

# The kubelet makes a volume writable for the pod's group, and Postgres refuses such a folder.
chmod 700 "$data"

exec postgres -D "$data" -c listen_addresses='*' -c unix_socket_directories=/tmp \
	-c ssl=on -c ssl_cert_file="$secret/tls.crt" -c ssl_key_file="$secret/tls.key" "$@"
