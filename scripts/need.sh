#!/bin/sh
# Usage: scripts/need.sh TOOL [COMMAND...]
#
# Gets TOOL if it is missing, then runs COMMAND. If TOOL cannot be had, it says so
# and runs nothing; under CI=true that is a failure. Everything goes into ignored
# folders of this checkout, but for Debian's packages, which only root installs.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools
PATH=$tools/bin:$tools/node/bin:$PATH:$tools/shellcheck/bin

have() { command -v "$1" >/dev/null; }

from_debian() {
	[ "$(id -u)" = 0 ] && have apt-get || return 1
	echo "Installing Debian's $1"
	apt-get update -qq &&
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1" >/dev/null
}

# from_conda_forge FOLDER PACKAGE
from_conda_forge() {
	for conda in micromamba mamba conda; do
		if have "$conda"; then
			echo "Installing $2 from conda-forge into .tools/$1"
			rm -rf "${tools:?}/$1"
			"$conda" create -y -q -p "$tools/$1" --override-channels -c conda-forge "$2" >/dev/null
			return
		fi
	done
	return 1
}

golangci_lint() {
	go version -m "$tools/bin/golangci-lint" 2>/dev/null | grep -qF "$GOLANGCI_LINT_VERSION" && return
	echo "Building golangci-lint $GOLANGCI_LINT_VERSION into .tools/bin"
	GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$GOLANGCI_LINT_VERSION"
}

node_22() {
	have node && [ "$(node -p 'parseInt(process.versions.node)')" -ge 22 ] && return
	from_conda_forge node nodejs=22 && hash -r
}

# npm_packages FOLDER
npm_packages() {
	node_22 || return 1
	installed=$1/node_modules/.installed-lock
	cmp -s "$1/package-lock.json" "$installed" && return
	echo "Installing the npm packages into $1/node_modules"
	(cd "$1" && npm ci --no-audit --no-fund --loglevel=error) &&
		cp "$1/package-lock.json" "$installed"
}

# Debian keeps the server off the PATH. The tests start their own, and use none that the package may start.
postgres_server() {
	have postgres || have "$tools/postgres/bin/postgres" || ls /usr/lib/postgresql/*/bin/postgres >/dev/null 2>&1 ||
		from_debian postgresql || from_conda_forge postgres postgresql
}

get() {
	case $1 in
	golangci-lint) golangci_lint ;;
	npm-packages) npm_packages conformance/node ;;
	clients) npm_packages conformance/clients ;;
	ip) have ip || have /usr/sbin/ip || from_debian iproute2 ;;
	chromium) have chromium || have chromium-browser || have google-chrome || [ -n "${CHROMIUM:-}" ] || from_debian chromium ;;
	postgres) postgres_server ;;
	pgbouncer) have pgbouncer || have /usr/sbin/pgbouncer || from_debian pgbouncer ;;
	luacheck) have luacheck || from_debian lua-check ;;
	nginx) have nginx || have /usr/sbin/nginx || from_debian nginx ;;
	shellcheck) have shellcheck || from_conda_forge shellcheck shellcheck=0.11 || from_debian shellcheck ;;
	*) have "$1" || from_debian "$1" ;;
	esac
}

mend() {
	case $1 in
	npm-packages | clients) echo "Install Node 22 or micromamba, and check that npm reaches its registry." ;;
	chromium) echo "Install it, or set CHROMIUM to the path of Chromium or Chrome." ;;
	*) echo "Install it and run this again." ;;
	esac
}

tool=$1
shift
if get "$tool"; then
	[ $# = 0 ] || { echo "$*" && exec "$@"; }
elif [ "${CI:-}" = true ]; then
	echo "FAIL: could not get $tool. $(mend "$tool")" >&2
	exit 1
else
	echo "SKIP: could not get $tool, so the checks that need it do not run. $(mend "$tool")" >&2
fi
