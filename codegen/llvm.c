#include "codegen/lower.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

LLVMTypeRef int_type(const lowering *l, size_t bits) {
    return LLVMIntTypeInContext(l->context, (unsigned)bits);
}

LLVMTypeRef type_for(const lowering *l, wf_type type) {
    wf_type scalar = wf_type_scalar(type);
    LLVMTypeRef lane = scalar == WF_VOID  ? LLVMVoidTypeInContext(l->context)
                       : scalar == WF_F16 ? LLVMHalfTypeInContext(l->context)
                       : scalar == WF_F32 ? LLVMFloatTypeInContext(l->context)
                       : scalar == WF_F64 ? LLVMDoubleTypeInContext(l->context)
                                          : int_type(l, (size_t)ir_scalar(scalar)->bits);
    return type == scalar ? lane : LLVMVectorType(lane, (unsigned)wf_type_lanes(type));
}

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

LLVMTypeRef type_like(LLVMTypeRef scalar, LLVMTypeRef like) {
    return is_vector(like) ? LLVMVectorType(scalar, LLVMGetVectorSize(like)) : scalar;
}

static size_t bits_in(const lowering *l, LLVMTypeRef type) {
    return LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(l->module), type);
}

value constant_bits(const lowering *l, LLVMTypeRef type, uint64_t bits) {
    if (!is_vector(type)) {
        size_t width = bits_in(l, type);
        return LLVMConstBitCast(LLVMConstInt(int_type(l, width),
                                             width < 64 ? bits % (UINT64_C(1) << width) : bits,
                                             false),
                                type);
    }
    value lanes[WF_MAX_LANES];
    for (unsigned lane = 0; lane < LLVMGetVectorSize(type); lane++)
        lanes[lane] = lane ? lanes[0] : constant_bits(l, LLVMGetElementType(type), bits);
    return LLVMConstVector(lanes, LLVMGetVectorSize(type));
}

value constant_i32(const lowering *l, int64_t number) {
    return constant_bits(l, int_type(l, 32), (uint64_t)number);
}

value bit_cast(const lowering *l, value v, LLVMTypeRef type) {
    return LLVMBuildBitCast(l->builder, v, type, "");
}

value to_words(const lowering *l, value v, int *count) {
    size_t bits = bits_in(l, LLVMTypeOf(v)), words = (bits + 31) / 32;
    *count = (int)words;
    if (bits % 32)
        v = LLVMBuildZExt(l->builder, bit_cast(l, v, int_type(l, bits)), int_type(l, 32 * words),
                          "");
    return bit_cast(l, v,
                    words > 1 ? LLVMVectorType(int_type(l, 32), (unsigned)words) : int_type(l, 32));
}

value from_words(const lowering *l, value words, LLVMTypeRef type) {
    size_t bits = bits_in(l, type);
    if (bits % 32)
        words = LLVMBuildTrunc(l->builder, bit_cast(l, words, int_type(l, (bits + 31) / 32 * 32)),
                               int_type(l, bits), "");
    return bit_cast(l, words, type);
}

value lane_at(const lowering *l, value vector, int lane) {
    return is_vector(LLVMTypeOf(vector))
               ? LLVMBuildExtractElement(l->builder, vector, constant_i32(l, lane), "")
               : vector;
}

value with_lane(const lowering *l, value vector, int lane, value scalar) {
    return is_vector(LLVMTypeOf(vector))
               ? LLVMBuildInsertElement(l->builder, vector, scalar, constant_i32(l, lane), "")
               : scalar;
}

value pick_lanes(const lowering *l, value a, value b, const int *lanes, int count) {
    value mask[WF_MAX_LANES];
    for (int i = 0; i < count; i++)
        mask[i] = constant_i32(l, lanes[i]);
    return LLVMBuildShuffleVector(l->builder, a, b, LLVMConstVector(mask, (unsigned)count), "");
}

value offset_by(const lowering *l, value address, value index, size_t element_size) {
    return LLVMBuildInBoundsGEP2(l->builder, LLVMArrayType2(int_type(l, 8), element_size), address,
                                 &index, 1, "");
}

LLVMBasicBlockRef new_block(const lowering *l) {
    return LLVMAppendBasicBlockInContext(l->context, l->function, "");
}

unsigned sync_scope(const lowering *l, const char *name) {
    return LLVMGetSyncScopeID(l->context, name, strlen(name));
}

static LLVMTypeRef function_type(LLVMTypeRef result, value *arguments, int count) {
    LLVMTypeRef types[MOST_ARGUMENTS];
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(result, types, (unsigned)count, false);
}

static value call_function(const lowering *l, value function, value *arguments, int count) {
    return LLVMBuildCall2(l->builder, LLVMGlobalGetValueType(function), function, arguments,
                          (unsigned)count, "");
}

static LLVMAttributeRef attribute(const lowering *l, const char *name, uint64_t number) {
    return LLVMCreateEnumAttribute(l->context, LLVMGetEnumAttributeKindForName(name, strlen(name)),
                                   number);
}

static value mark_pure(const lowering *l, value call_site) {
    static const char *const names[] = {"memory", "nounwind", "willreturn"}; // memory(0) is none
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        LLVMAddCallSiteAttribute(call_site, (unsigned)LLVMAttributeFunctionIndex,
                                 attribute(l, names[i], 0));
    return call_site;
}

value call_pure(lowering *l, const char *name, LLVMTypeRef result, value *arguments, int count) {
    value function = LLVMGetNamedFunction(l->module, name);
    if (!function)
        function = LLVMAddFunction(l->module, name, function_type(result, arguments, count));
    return mark_pure(l, call_function(l, function, arguments, count));
}

value call_overloaded(lowering *l, const char *name, LLVMTypeRef *overloads, int overload_count,
                      value *arguments, int count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    return call_function(
        l, LLVMGetIntrinsicDeclaration(l->module, id, overloads, (size_t)overload_count), arguments,
        count);
}

value call_intrinsic(lowering *l, const char *name, LLVMTypeRef overload, value *arguments,
                     int count) {
    return call_overloaded(l, name, &overload, overload != NULL, arguments, count);
}

value mark_convergent(const lowering *l, value call_site) {
    LLVMAddCallSiteAttribute(call_site, (unsigned)LLVMAttributeFunctionIndex,
                             attribute(l, "convergent", 0));
    return call_site;
}

value call_assembly(lowering *l, const char *text, const char *constraints, bool has_effects,
                    LLVMTypeRef result, value *arguments, int count) {
    LLVMTypeRef type = function_type(result, arguments, count);
    value assembly = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                      has_effects, false, LLVMInlineAsmDialectATT, false);
    value call_site = LLVMBuildCall2(l->builder, type, assembly, arguments, (unsigned)count, "");
    return has_effects ? call_site : mark_pure(l, call_site);
}

void add_attribute(const lowering *l, value function, int position, const char *name,
                   uint64_t number) {
    LLVMAddAttributeAtIndex(function, (unsigned)position, attribute(l, name, number));
}

void add_text_attribute(const lowering *l, const char *name, const char *format, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    LLVMAddTargetDependentFunctionAttr(l->function, name, text);
}

void add_metadata(const lowering *l, value instruction, const char *name, value *operands,
                  int count) {
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(l->context, name, (unsigned)strlen(name)),
                    LLVMMDNodeInContext(l->context, operands, (unsigned)count));
}

value metadata_text(const lowering *l, const char *text) {
    return LLVMMetadataAsValue(l->context, LLVMMDStringInContext2(l->context, text, strlen(text)));
}

void add_module_flag(const lowering *l, const char *name, int number) {
    if (!LLVMGetModuleFlag(l->module, name, strlen(name)))
        LLVMAddModuleFlag(l->module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                          LLVMValueAsMetadata(constant_i32(l, number)));
}

#define REGISTER(family)                                                    \
    LLVMInitialize##family##TargetInfo(), LLVMInitialize##family##Target(), \
        LLVMInitialize##family##TargetMC(), LLVMInitialize##family##AsmPrinter()

static void register_once(void) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    REGISTER(NVPTX);
    REGISTER(AMDGPU);
}

void register_targets(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_once);
}

LLVMTargetMachineRef new_machine(const char *triple, const char *processor, const char *features) {
    register_targets();
    LLVMTargetRef found;
    char *problem;
    if (!LLVMGetTargetFromTriple(triple, &found, &problem))
        return LLVMCreateTargetMachine(found, triple, processor, features, LLVMCodeGenLevelDefault,
                                       LLVMRelocPIC, LLVMCodeModelDefault);
    wf_error(WF_UNSUPPORTED, "%s", problem);
    LLVMDisposeMessage(problem);
    return NULL;
}

value float_of(const lowering *l, wf_type type, double number) {
    return constant_bits(l, type_for(l, type), ir_from_double(type, number));
}

value choose(const lowering *l, value condition, value a, value b) {
    return LLVMBuildSelect(l->builder, condition, a, b, "");
}
