#!/usr/bin/env bash
# Fills in the last column of encodings.txt, by giving the middle one to LLVM's assembler.
set -euo pipefail
cd "$(dirname "$0")"

cases=$(grep -v '^#' encodings.txt | cut -d '|' -f 1,2)
words=$(cut -d '|' -f 2 <<<"$cases" | "${LLVM_MC:-llvm-mc}" -triple=aarch64 -mattr=+dotprod,+i8mm -show-encoding |
  sed -nE 's/.*encoding: \[0x(..),0x(..),0x(..),0x(..)\]/ \4\3\2\1/p')
header=$(grep '^#' encodings.txt)
{ echo "$header" && paste -d '|' <(echo "$cases") <(echo "$words"); } >encodings.txt
