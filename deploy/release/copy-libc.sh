#!/bin/sh
# Copies the C library that a compiler links against into an image's root, for the NVML build and NVIDIA's library.
# Usage: copy-libc.sh COMPILER PROGRAM ROOT
set -eu
compiler=$1
program=$2
root=$3

loader=$(readelf --program-headers "$program" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
mkdir -p "$root/lib" "$root$(dirname "$loader")"
cp "$("$compiler" -print-file-name="$(basename "$loader")")" "$root$loader"
for library in libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1; do
	cp "$("$compiler" -print-file-name="$library")" "$root/lib/"
done

# Debian's package has the library's licence here.
if [ -e /usr/share/doc/libc6/copyright ]; then
	cp /usr/share/doc/libc6/copyright "$root/LICENSE.glibc"
fi
