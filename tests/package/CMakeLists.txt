# A user's project. It finds an installed Weft, or fetches one if it is given a URL.
cmake_minimum_required(VERSION 3.25)
project(User C)

if(WEFT_URL)
    include(FetchContent)
    FetchContent_Declare(Weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(Weft)
else()
    find_package(Weft 0.1 REQUIRED)
endif()

add_executable(shared_user user.c)
target_link_libraries(shared_user PRIVATE Weft::weft)
add_executable(static_user user.c)
target_link_libraries(static_user PRIVATE Weft::weft_static)
