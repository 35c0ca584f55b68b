import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses, so that the page works from any path of any host.
  base: "./",
  build: {
    outDir: "../../dist/playground",
    emptyOutDir: true,
    target: ["chrome111", "firefox115", "safari16.4"],
    // The page's Content-Security-Policy admits no data: URLs.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    modulePreload: false,
  },
  preview: { host: "127.0.0.1" },
});
