"""What the driver offers. Entry points, extension lists and feature structs are generated from this."""

API_VERSION = (1, 4)

INSTANCE_EXTENSIONS = """
    VK_EXT_debug_utils
    VK_KHR_device_group_creation
    VK_KHR_external_fence_capabilities
    VK_KHR_external_memory_capabilities
    VK_KHR_external_semaphore_capabilities
    VK_KHR_get_physical_device_properties2
""".split()

# Each device extension, with the features of it that we have.
DEVICE_EXTENSIONS = {
    "VK_EXT_calibrated_timestamps": "",
    "VK_EXT_descriptor_indexing": """
        descriptorIndexing runtimeDescriptorArray descriptorBindingPartiallyBound
        descriptorBindingVariableDescriptorCount descriptorBindingUpdateUnusedWhilePending
        descriptorBindingUniformBufferUpdateAfterBind descriptorBindingStorageBufferUpdateAfterBind
        descriptorBindingSampledImageUpdateAfterBind descriptorBindingStorageImageUpdateAfterBind
        descriptorBindingUniformTexelBufferUpdateAfterBind descriptorBindingStorageTexelBufferUpdateAfterBind
        shaderUniformTexelBufferArrayDynamicIndexing shaderStorageTexelBufferArrayDynamicIndexing
        shaderUniformBufferArrayNonUniformIndexing shaderStorageBufferArrayNonUniformIndexing
        shaderSampledImageArrayNonUniformIndexing shaderStorageImageArrayNonUniformIndexing
        shaderUniformTexelBufferArrayNonUniformIndexing shaderStorageTexelBufferArrayNonUniformIndexing""",
    "VK_EXT_external_memory_host": "",
    "VK_EXT_host_image_copy": "hostImageCopy",
    "VK_EXT_host_query_reset": "hostQueryReset",
    "VK_EXT_image_robustness": "robustImageAccess",
    "VK_EXT_inline_uniform_block": "inlineUniformBlock descriptorBindingInlineUniformBlockUpdateAfterBind",
    "VK_EXT_memory_budget": "",
    "VK_EXT_pci_bus_info": "",
    "VK_EXT_physical_device_drm": "",
    "VK_EXT_pipeline_creation_cache_control": "pipelineCreationCacheControl",
    "VK_EXT_pipeline_creation_feedback": "",
    "VK_EXT_pipeline_robustness": "pipelineRobustness",
    "VK_EXT_private_data": "privateData",
    "VK_EXT_robustness2": "robustBufferAccess2 robustImageAccess2 nullDescriptor",
    "VK_EXT_scalar_block_layout": "scalarBlockLayout",
    "VK_EXT_shader_atomic_float": """
        shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics
        shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd
        shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd shaderImageFloat32Atomics
        shaderImageFloat32AtomicAdd""",
    "VK_EXT_shader_atomic_float2": """
        shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax shaderSharedFloat32AtomicMinMax
        shaderSharedFloat64AtomicMinMax shaderImageFloat32AtomicMinMax""",
    "VK_EXT_shader_float8": "shaderFloat8 shaderFloat8CooperativeMatrix",
    "VK_EXT_shader_object": "shaderObject",
    "VK_EXT_shader_replicated_composites": "shaderReplicatedComposites",
    "VK_EXT_subgroup_size_control": "subgroupSizeControl computeFullSubgroups",
    "VK_EXT_texel_buffer_alignment": "texelBufferAlignment",
    "VK_EXT_tooling_info": "",
    "VK_KHR_16bit_storage": "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16",
    "VK_KHR_8bit_storage": "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    "VK_KHR_bind_memory2": "",
    "VK_KHR_buffer_device_address": "bufferDeviceAddress",
    "VK_KHR_calibrated_timestamps": "",
    "VK_KHR_cooperative_matrix": "cooperativeMatrix cooperativeMatrixRobustBufferAccess",
    "VK_KHR_copy_commands2": "",
    "VK_KHR_dedicated_allocation": "",
    "VK_KHR_descriptor_update_template": "",
    "VK_KHR_device_group": "",
    "VK_KHR_driver_properties": "",
    "VK_KHR_external_fence": "",
    "VK_KHR_external_memory": "",
    "VK_KHR_external_semaphore": "",
    "VK_KHR_format_feature_flags2": "",
    "VK_KHR_get_memory_requirements2": "",
    "VK_KHR_global_priority": "globalPriorityQuery",
    "VK_KHR_image_format_list": "",
    "VK_KHR_maintenance1": "",
    "VK_KHR_maintenance2": "",
    "VK_KHR_maintenance3": "",
    "VK_KHR_maintenance4": "maintenance4",
    "VK_KHR_maintenance5": "maintenance5",
    "VK_KHR_maintenance6": "maintenance6",
    "VK_KHR_map_memory2": "",
    "VK_KHR_pipeline_executable_properties": "pipelineExecutableInfo",
    "VK_KHR_push_descriptor": "pushDescriptor",
    "VK_KHR_relaxed_block_layout": "",
    "VK_KHR_robustness2": "",
    "VK_KHR_sampler_mirror_clamp_to_edge": "samplerMirrorClampToEdge",
    "VK_KHR_shader_atomic_int64": "shaderBufferInt64Atomics shaderSharedInt64Atomics",
    "VK_KHR_shader_bfloat16": "shaderBFloat16Type shaderBFloat16DotProduct shaderBFloat16CooperativeMatrix",
    "VK_KHR_shader_clock": "shaderSubgroupClock shaderDeviceClock",
    "VK_KHR_shader_expect_assume": "shaderExpectAssume",
    "VK_KHR_shader_float16_int8": "shaderFloat16 shaderInt8",
    "VK_KHR_shader_float_controls": "",
    "VK_KHR_shader_float_controls2": "shaderFloatControls2",
    "VK_KHR_shader_fma": "shaderFmaFloat32 shaderFmaFloat64",
    "VK_KHR_shader_integer_dot_product": "shaderIntegerDotProduct",
    "VK_KHR_shader_maximal_reconvergence": "shaderMaximalReconvergence",
    "VK_KHR_shader_non_semantic_info": "",
    "VK_KHR_shader_quad_control": "shaderQuadControl",
    "VK_KHR_shader_relaxed_extended_instruction": "shaderRelaxedExtendedInstruction",
    "VK_KHR_shader_subgroup_extended_types": "shaderSubgroupExtendedTypes",
    "VK_KHR_shader_subgroup_rotate": "shaderSubgroupRotate shaderSubgroupRotateClustered",
    "VK_KHR_shader_subgroup_uniform_control_flow": "shaderSubgroupUniformControlFlow",
    "VK_KHR_shader_untyped_pointers": "shaderUntypedPointers",
    "VK_KHR_spirv_1_4": "",
    "VK_KHR_storage_buffer_storage_class": "",
    "VK_KHR_synchronization2": "synchronization2",
    "VK_KHR_timeline_semaphore": "timelineSemaphore",
    "VK_KHR_uniform_buffer_standard_layout": "uniformBufferStandardLayout",
    "VK_KHR_variable_pointers": "variablePointers variablePointersStorageBuffer",
    "VK_KHR_vulkan_memory_model": """
        vulkanMemoryModel vulkanMemoryModelDeviceScope vulkanMemoryModelAvailabilityVisibilityChains""",
    "VK_KHR_workgroup_memory_explicit_layout": """
        workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout
        workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess""",
    "VK_KHR_zero_initialize_workgroup_memory": "shaderZeroInitializeWorkgroupMemory",
    "VK_NV_cooperative_matrix2": """
        cooperativeMatrixWorkgroupScope cooperativeMatrixFlexibleDimensions cooperativeMatrixReductions
        cooperativeMatrixConversions cooperativeMatrixPerElementOperations cooperativeMatrixTensorAddressing
        cooperativeMatrixBlockLoads""",
    "VK_NV_shader_sm_builtins": "shaderSMBuiltins",
}

CORE_FEATURES = """
    robustBufferAccess imageCubeArray shaderImageGatherExtended shaderStorageImageExtendedFormats
    shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat
    shaderUniformBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing
    shaderStorageBufferArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing
    shaderFloat64 shaderInt64 shaderInt16 subgroupBroadcastDynamicId
""".split()

# Commands that fail with a message, besides those that vk.xml allows on graphics queues only.
REFUSED_COMMANDS = """
    vkCreateFramebuffer vkCreateGraphicsPipelines vkCreateRenderPass vkCreateRenderPass2
    vkCreateSamplerYcbcrConversion vkQueueBindSparse
    vkCmdBeginQuery vkCmdEndQuery
""".split()

# Commands that have nothing to do here, and succeed.
EMPTY_COMMANDS = """
    vkDestroyFramebuffer vkDestroyRenderPass vkDestroySamplerYcbcrConversion
    vkGetRenderAreaGranularity vkGetRenderingAreaGranularity
    vkCmdSetDeviceMask vkTrimCommandPool vkUnmapMemory vkUnmapMemory2 vkFlushMappedMemoryRanges
    vkInvalidateMappedMemoryRanges vkTransitionImageLayout
    vkCmdBeginDebugUtilsLabelEXT vkCmdEndDebugUtilsLabelEXT vkCmdInsertDebugUtilsLabelEXT
    vkQueueBeginDebugUtilsLabelEXT vkQueueEndDebugUtilsLabelEXT vkQueueInsertDebugUtilsLabelEXT
    vkSetDebugUtilsObjectNameEXT vkSetDebugUtilsObjectTagEXT vkSubmitDebugUtilsMessageEXT
""".split()
