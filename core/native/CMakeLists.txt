add_subdirectory(masks)
