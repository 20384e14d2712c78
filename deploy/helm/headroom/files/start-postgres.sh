#!/bin/sh
# Starts the Postgres that the chart installs. On an empty volume, it creates the database first.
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

# The data can outlive the Secret, as when the namespace is deleted, so every start sets the Secret's password.
password=$(sed "s/'/''/g" "$secret/password")
postgres --single -D "$data" -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null <<SQL
ALTER ROLE headroom PASSWORD '$password'
SQL

exec postgres -D "$data" -c listen_addresses='*' -c unix_socket_directories=/tmp \
	-c ssl=on -c ssl_cert_file="$secret/tls.crt" -c ssl_key_file="$secret/tls.key" "$@"
