// Line info: ties each instruction to the builder call or the line of text that made it.
#include "codegen/lower.h"

#include <limits.h>
#include <string.h>

// LLVM's DebugDirectivesOnly, which its C API takes but does not name. With anything more, the
// PTX asks for an unoptimized debug build.
enum { DIRECTIVES_ONLY = 3 };

static LLVMMetadataRef describe_file(const lowering *l, const char *path) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s", path);
    // A string in PTX ends at a double quote, even an escaped one.
    for (char *quote = name; l->target->family == NVPTX_FAMILY && (quote = strchr(quote, '"'));)
        *quote = '\'';
    return LLVMDIBuilderCreateFile(l->debug, name, strlen(name), "", 0);
}

static void begin_unit(lowering *l, ir_place place) {
    LLVMDWARFEmissionKind kind = l->target->family == NVPTX_FAMILY
                                     ? (LLVMDWARFEmissionKind)DIRECTIVES_ONLY
                                     : LLVMDWARFEmissionLineTablesOnly;
    l->debug = LLVMCreateDIBuilder(l->module);
    LLVMDIBuilderCreateCompileUnit(l->debug, LLVMDWARFSourceLanguageC11,
                                   describe_file(l, place.file), "Weft", 4, true, "", 0, 0, "", 0,
                                   kind, 0, false, false, "", 0, "", 0);
    add_module_flag(l, "Debug Info Version", (int)LLVMDebugMetadataVersion());
}

void begin_line_info(lowering *l) {
    l->subprogram = NULL;
    l->file = NULL;
    ir_place place = {0};
    for (ir_value v = 1; v < l->k->count && !place.file; v++)
        place = ir_at(l->k, v)->place;
    if (!l->k->settings.line_info || !place.file)
        return;
    if (!l->debug)
        begin_unit(l, place);
    const char *name = l->rules->symbol;
    LLVMMetadataRef file = describe_file(l, place.file);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(l->debug, file, NULL, 0, LLVMDIFlagZero);
    l->subprogram = LLVMDIBuilderCreateFunction(
        l->debug, file, name, strlen(name), name, strlen(name), file, (unsigned)place.line, type,
        false, true, (unsigned)place.line, LLVMDIFlagZero, true);
    LLVMSetSubprogram(l->function, l->subprogram);
    set_line(l, place);
}

void set_line(lowering *l, ir_place place) {
    if (!l->subprogram || !place.file)
        return;
    if (place.file != l->file)
        l->file_scope = LLVMDIBuilderCreateLexicalBlockFile(l->debug, l->subprogram,
                                                            describe_file(l, place.file), 0);
    l->file = place.file;
    LLVMSetCurrentDebugLocation2(
        l->builder, LLVMDIBuilderCreateDebugLocation(l->context, (unsigned)place.line,
                                                     (unsigned)place.column, l->file_scope, NULL));
}
