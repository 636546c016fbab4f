#!/bin/sh
# publish.sh BUILD [RUN [NAME [LISTS]]]: see mk/publish.mk. Nothing in the tree changes until every output exists.
set -eu
export LC_ALL=C # the order of the runs
build=$1 run=${2:-} name=${3:-h100} lists=${4:-}
main_run=h100 # the run that the README and the manual quote
max_bytes=9000000

exit_with_error() {
    echo "publish: $1" >&2
    exit 1
}

# pack_run DIRECTORY NAME DESTINATION: writes DESTINATION/NAME.tar.gz.
pack_run() {
    case $2 in *[!a-z0-9.-]* | [.-]* | *.md) exit_with_error "the name '$2' may have lower-case letters, digits, '.' and '-'" ;; esac
    [ -f "$1/run.json" ] || exit_with_error "$1 is not a run directory: it has no run.json"
    traces=
    [ ! -f "$1/traces.jsonl" ] || traces=traces.jsonl
    tar -C "$1" --owner=0 --group=0 --numeric-owner --mode=644 --mtime=@0 \
        -cf "$staging_directory/run.tar" run.json checks.jsonl samples.jsonl ${traces:+"$traces"}
    gzip -9n <"$staging_directory/run.tar" >"$3/$2.tar.gz"
}

staging_directory=$(mktemp -d)
trap 'rm -rf "$staging_directory"' EXIT
results=$staging_directory/results
mkdir -p "$results/$main_run/plots" "$results/plots" "$results/lists"

for archive in docs/results/*.tar.gz docs/results/lists/*.tar.gz; do
    [ ! -e "$archive" ] || cp "$archive" "$staging_directory/${archive#docs/}"
done
[ -z "$run" ] || pack_run "$run" "$name" "$results"
if [ -n "$lists" ]; then
    for directory in "$lists"/*/; do
        pack_run "${directory%/}" "$(basename "$directory")" "$results/lists"
    done
fi
[ -f "$results/$main_run.tar.gz" ] || exit_with_error "docs/results/$main_run.tar.gz is missing; give RUN=directory"

# The arguments become the run directories: the main run, the other machines, then the lists.
report=$staging_directory/runs/$main_run
set -- "$report"
for archive in "$results"/*.tar.gz "$results"/lists/*.tar.gz; do
    [ -e "$archive" ] || continue
    case ${archive#"$results"/} in lists/*) parent=lists ;; *) parent=runs ;; esac
    directory=$staging_directory/$parent/$(basename "$archive" .tar.gz)
    mkdir -p "$directory"
    tar -C "$directory" -xf "$archive"
    [ "$directory" = "$report" ] || set -- "$@" "$directory"
done

cp README.md docs/results.md "$staging_directory"
"$build/publish" "$@" "$staging_directory/README.md" "$staging_directory/results.md" >/dev/null
"$build/reporter" table "$staging_directory"/runs/* --scope kernel --out "$staging_directory/table" >/dev/null 2>"$staging_directory/log" ||
    exit_with_error "$(cat "$staging_directory/log")"
cp "$report/report.md" "$report/report.html" "$report/citation.bib" "$results/$main_run"
cp "$report"/plots/*.png "$report"/plots/*.svg "$results/$main_run/plots"
cp "$staging_directory/table/table.md" "$results"
cp "$staging_directory"/table/plots/*.png "$results/plots"

bytes=$(find "$results" -type f -exec cat {} + | wc -c)
[ "$bytes" -le $max_bytes ] || exit_with_error "docs/results would take $bytes bytes, over $max_bytes; delete the archive of an older run"
rm -rf "docs/results/$main_run" docs/results/plots
mkdir -p docs/results
cp -R "$results"/* docs/results
cp "$staging_directory/README.md" README.md
cp "$staging_directory/results.md" docs/results.md
echo "Published: README.md, docs/results.md and docs/results/ ($bytes bytes)"
