#!/bin/sh
# Builds libhandler.so without CMake.
cd "$(dirname "$0")" || exit
exec "${CXX:-g++}" -std=c++20 -O2 -shared -fPIC -fvisibility=hidden -static-libstdc++ \
  -Wl,-Bsymbolic,--exclude-libs,ALL -I "@TAILRACE@/include" handler.cc -o libhandler.so
