// Usage: compile-hlsl Fxc|Dxc FILE...
//
// Compiles each file with the DLL beside this program and the flags of wgpu-hal, and prints a verdict
// and the compiler's log. The entry point is `kernel_under_test`.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COBJMACROS
#include <d3dcompiler.h>

// MinGW has no dxcapi.h, so its methods are called by their places in the tables.
#define METHOD(object, place, ...) ((HRESULT(*)(void *, __VA_ARGS__))(*(void ***)object)[place])

static const GUID DXC_COMPILER = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID DXC_COMPILER3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID DXC_RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void *function(const char *library, const char *name) {
    HMODULE module = LoadLibraryA(library);
    void *found = module ? (void *)GetProcAddress(module, name) : NULL;
    if (!found) {
        fprintf(stderr, "cannot load %s from %s\n", name, library);
        exit(1);
    }
    return found;
}

static HRESULT fxc(const char *text, size_t size, ID3DBlob **log) {
    pD3DCompile compile = function("d3dcompiler_47.dll", "D3DCompile");
    ID3DBlob *code;
    return compile(text, size, "kernel", NULL, NULL, "kernel_under_test", "cs_5_1",
                   D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, log);
}

static HRESULT dxc(const char *text, size_t size, ID3DBlob **log) {
    HRESULT (*create)(const GUID *, const GUID *, void **) = function("dxcompiler.dll", "DxcCreateInstance");
    const wchar_t *flags[] = {L"-E", L"kernel_under_test", L"-T", L"cs_6_2", L"-HV", L"2018",
                              L"-no-warnings", L"-Ges", L"-enable-16bit-types"};
    struct { const char *text; size_t size; UINT encoding; } source = {text, size, CP_UTF8};
    void *compiler, *result;
    HRESULT status = create(&DXC_COMPILER, &DXC_COMPILER3, &compiler);
    if (FAILED(status)) return status;
    // Compile, GetStatus and GetErrorBuffer.
    status = METHOD(compiler, 3, void *, const wchar_t **, UINT, void *, const GUID *, void **)(
        compiler, &source, flags, ARRAYSIZE(flags), NULL, &DXC_RESULT, &result);
    if (FAILED(status)) return status;
    METHOD(result, 3, HRESULT *)(result, &status);
    METHOD(result, 5, ID3DBlob **)(result, log);
    return status;
}

int main(int count, char **arguments) {
    static char text[16 << 20];
    for (int at = 2; at < count; at++) {
        FILE *file = fopen(arguments[at], "rb");
        if (!file) return 1;
        size_t size = fread(text, 1, sizeof text, file);
        fclose(file);
        ID3DBlob *log = NULL;
        DWORD start = GetTickCount();
        HRESULT status = (strcmp(arguments[1], "Fxc") ? dxc : fxc)(text, size, &log);
        printf("verdict: %s after %lu ms\n", FAILED(status) ? "refused" : "compiled", GetTickCount() - start);
        if (log) printf("%.*s\n", (int)ID3D10Blob_GetBufferSize(log), (char *)ID3D10Blob_GetBufferPointer(log));
    }
    return 0;
}
