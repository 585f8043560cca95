add_subdirectory(masks)
add_subdirectory(montgomery)
add_subdirectory(ladder)
add_subdirectory(decryption)
