# shellcheck shell=bash
# What could not be checked on this machine. Each line says what was skipped, and why.

skipped=()
skips_are_failures=false

# Lists them. It fails if there are some, and none are allowed.
report_skips() {
  ((${#skipped[@]})) || return 0
  printf 'SKIPPED: %s\n' "${skipped[@]}" >&2
  ! "$skips_are_failures"
}
