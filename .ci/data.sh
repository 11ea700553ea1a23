# Sourced from the repository's root: points TRIPOD_DATA to CI's copy of the reference data.
if [ -z "${TRIPOD_DATA:-}" ] && [ -d ../shared/data ]; then
    TRIPOD_DATA=$(realpath ../shared/data)
    export TRIPOD_DATA
fi
