#!/usr/bin/env bash
# Installs the system packages that the gateway needs and this machine lacks. Silent when there are none.
#   --no-postgres  the database is elsewhere
#   --compiler     also make and a C compiler, which Go's race detector needs
set -euo pipefail
shopt -s nullglob

want_postgres=true want_compiler=false
for option in "$@"; do
	case $option in
	--no-postgres) want_postgres=false ;;
	--compiler) want_compiler=true ;;
	*) echo "usage: $0 [--no-postgres] [--compiler]" >&2 && exit 2 ;;
	esac
done

fail() { echo "$*" >&2 && exit 1; }
has() { command -v "$1" >/dev/null; }

# The same folders as in internal/localpg.
has_postgres() {
	local dir
	has postgres && has initdb && return
	for dir in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/lib/postgresql*/bin /opt/pgsql-*/bin /usr/local/pgsql/bin; do
		[[ -x $dir/postgres && -x $dir/initdb ]] && return
	done
	return 1
}

has_certificates() {
	[[ -s /etc/ssl/certs/ca-certificates.crt || -s /etc/pki/tls/certs/ca-bundle.crt || -s /etc/ssl/ca-bundle.pem ]]
}

# Names that differ between distributions are mapped by each installer.
missing=()
if $want_postgres && ! has_postgres; then missing+=(postgresql); fi
has bwrap || missing+=(bubblewrap)
has prlimit || missing+=(util-linux)
has_certificates || missing+=(ca-certificates)
if $want_compiler; then
	has gcc || missing+=(gcc)
	has make || missing+=(make)
fi
((${#missing[@]})) || exit 0

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

apt_get() { as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"; }

install_with_apt() {
	# One broken third-party source fails the update, though the install may still work.
	apt_get update || echo "apt-get update failed; trying the package lists that are there" >&2
	if [[ ${missing[0]} == postgresql ]]; then
		# Debian would create and start a system cluster, which the gateway does not use.
		local settings=/etc/postgresql-common/createcluster.d
		as_root mkdir -p "$settings"
		# shellcheck disable=SC2064 # the path is expanded now on purpose
		trap "as_root rm -f $settings/tollgate.conf" EXIT
		echo "create_main_cluster = false" | as_root tee "$settings/tollgate.conf" >/dev/null
	fi
	if [[ " ${missing[*]} " == *" gcc "* ]]; then missing+=(libc6-dev); fi
	apt_get install -y --no-install-recommends "${missing[@]}"
}

((EUID == 0)) || has sudo || fail "Missing: ${missing[*]}. There is no sudo here, so run $0 as root."
echo "Installing: ${missing[*]}"
if has apt-get; then
	install_with_apt
elif has dnf; then
	as_root dnf install -y "${missing[@]/#postgresql/postgresql-server}"
elif has pacman; then
	# No -y: refreshing the lists without a full upgrade can break an Arch system.
	as_root pacman -S --needed --noconfirm "${missing[@]}" || fail "If a package was not found, run pacman -Syu and try again."
elif has zypper; then
	as_root zypper --non-interactive install "${missing[@]/#postgresql/postgresql-server}"
else
	fail "No apt-get, dnf, pacman or zypper was found. Install these with your package manager: ${missing[*]}"
fi
