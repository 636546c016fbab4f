#!/bin/sh
# Finds the dependencies of the groups build, test, lint and slurm. No make target installs slurm,
# because its packages start daemons and may conflict with a cluster's own Slurm.
#
#   deps.sh require GROUP...   names what is missing, with the command that installs it
#   deps.sh install GROUP...   installs what is missing, optional packages too
set -eu

# Columns: group, required or optional, Debian or Ubuntu package, and the arguments of is_installed.
list_dependencies() {
    cat <<'END'
build required gcc            program cc
build required libc6-dev      header stdio.h
build required pkgconf        program pkg-config
build required libgsl-dev     header gsl/gsl_version.h
build required libjansson-dev header jansson.h
build optional g++            program g++
build optional libopenblas-dev module openblas
build optional libcsv-dev     header csv.h
build optional gnuplot-nox    program gnuplot
build optional fonts-dejavu-core font DejaVuSans.ttf
test  required libcmocka-dev  module cmocka
test  required libcsv-dev     header csv.h
test  required gnuplot-nox    program gnuplot
test  required locales        file /usr/share/i18n/locales/de_DE
test  required python3        program python3
test  optional python3-venv   python ensurepip
test  optional chromium       program chromium
test  optional poppler-utils  program pdffonts
test  optional texlive-latex-recommended tex booktabs.sty
slurm required slurmctld      program slurmctld
slurm required slurmd         program slurmd
slurm required slurm-client   program srun
slurm required munge          program munged
slurm required iproute2       program ip
lint  required clang-format-22 program clang-format-22
lint  required clang-tidy-22  program clang-tidy-22
lint  required shellcheck     program shellcheck
END
}

is_installed() {
    case $1 in
    program) [ "$2" = cc ] && set -- "$1" "${CC:-cc}"; command -v "${2%% *}" ;;
    header) echo "#include <$2>" | ${CC:-cc} -E -x c - ;;
    module) pkg-config --exists "$2" ;;
    python) python3 -c "import $2" ;;
    font) find /usr/share/fonts -name "$2" | grep -q . ;;
    tex) kpsewhich "$2" ;;
    file) [ -e "$2" ] ;;
    esac >/dev/null 2>&1
}

# GCC 12 accepts -std=c2x, and lacks the parts of C23 that the sources use.
check_compiler() {
    case " $* " in *" build "*) ;; *) return ;; esac
    echo 'constexpr void *pointer = nullptr;' | ${CC:-cc} -std=c2x -fsyntax-only -x c - 2>/dev/null && return
    cat >&2 <<END
The C compiler is $(${CC:-cc} --version | head -n 1), and warpstat needs C23: GCC 13 or Clang 19, or later.
Install one, and name it in CC. On Debian 12, which has no GCC 13:
    ${sudo}apt-get install clang-19 && export CC=clang-19
END
    exit 1
}

sudo=$([ "$(id -u)" = 0 ] || echo "sudo ")
action=$1
shift
missing=$(list_dependencies | while read -r group requirement package kind name; do
    case " $* " in *" $group "*) ;; *) continue ;; esac
    [ "$action" = install ] || [ "$requirement" = required ] || continue
    is_installed "$kind" "$name" </dev/null || echo "$package"
done | sort -u | xargs)

if [ -n "$missing" ]; then
    if [ "$action" = require ] || ! is_installed program apt-get; then
        echo "Missing: $missing" >&2
        echo "On Debian or Ubuntu, run \`make deps\` or: ${sudo}apt-get install $missing" >&2
        exit 1
    fi
    echo "Installing $missing"
    $sudo apt-get update -qq
    # Ubuntu has Chromium only as a snap, and its test is skipped without it.
    apt-cache show chromium 2>/dev/null | grep -q '^Package:' || missing=$(echo "$missing" | sed 's/chromium//')
    # shellcheck disable=SC2086 # a list of package names
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi
check_compiler "$@"
