# shellcheck shell=bash
# What the launchers of a checkout and of a release share. The JVM's flags are in the .args files
# beside this one, which the Windows launcher and the Python package read too.
lib=${BASH_SOURCE[0]%/*}

# Java spells file names in the locale's characters, and a bare container's locale has only ASCII.
# These are an accented letter in UTF-8 and in Latin-1.
if [[ $OSTYPE == linux* && $'\xc3\xa9' != ? && $'\xe9' != [[:alpha:]] ]]; then
  export LC_ALL=C.UTF-8
fi

fail() {
  echo "tenon: $1" >&2
  exit 1
}

# Reads the release file, since starting each java to ask would take longer than most commands.
# A runtime that came with the release is the first choice.
find_java() {
  local on_path home line
  on_path=$(readlink -f -- "$(command -v java)" 2>/dev/null) || true
  for home in "${lib%/lib}/runtime" "${JAVA_HOME:-}" "${on_path%/bin/java}" /usr/lib/jvm/* \
    "${HOME:-}"/{.sdkman/candidates/java,.jdks}/* {"${HOME:-}",}/Library/Java/JavaVirtualMachines/*/Contents/Home; do
    [[ -n $home && -x $home/bin/java && -r $home/release ]] || continue
    while read -r line; do
      if [[ $line =~ ^JAVA_VERSION=\"([0-9]+) ]] && ((BASH_REMATCH[1] >= 25)); then
        java_home=$home
        return
      fi
    done <"$home/release"
  done
  fail "Java 25 or later is needed: install it from https://adoptium.net, and set JAVA_HOME to it"
}

# The Vector API's module prints a warning and slows start-up, so it is only added where it is used:
# anywhere but on AArch64 or on x86-64 with AVX2. The Python package and the Maven plugin have the same rule.
needs_vector_api() {
  [[ " $* " == *[\ =]portable\ * || ! $HOSTTYPE =~ ^(x86_64|aarch64|arm64)$ || ! $OSTYPE =~ ^(linux|darwin) ]] ||
    { [[ $HOSTTYPE == x86_64 && -r /proc/cpuinfo ]] && ! grep -q -m1 avx2 /proc/cpuinfo; }
}

# record_cache JAR EXAMPLE FOLDER writes FOLDER/tenon.aot, if this JVM can. It only shortens start-up.
record_cache() {
  (cd "$3" && "$java_home/bin/java" "@$lib/jvm.args" -XX:+UseSerialGC -XX:AOTCacheOutput=tenon.aot \
    -cp "$1" dev.tenon.cli.Rehearsal "$2") </dev/null || rm -f "$3/tenon.aot"
}

# launch JAR CACHE ARGUMENTS...
launch() {
  local jar=$1 cache=$2 flags=("@$lib/jvm.args") extra
  shift 2
  read -ra extra <<<"${TENON_JAVA_OPTS:-}"
  [[ "${TENON_JAVA_OPTS:-} ${JAVA_TOOL_OPTIONS:-}" == *+Use*GC* ]] || flags+=(-XX:+UseSerialGC)
  if needs_vector_api "$@"; then
    flags+=("@$lib/vector.args")
  else
    [[ ! -s $cache ]] || flags+=("-XX:AOTCache=$cache")
    [[ ${1:-} =~ ^(run|bench|diff)$ || " $* " == *--max-error* ]] || flags+=("@$lib/brief.args")
  fi
  exec "$java_home/bin/java" "${flags[@]}" ${extra[@]+"${extra[@]}"} -cp "$jar" dev.tenon.cli.Main "$@"
}
